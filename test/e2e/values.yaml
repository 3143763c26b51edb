# The chart's values in the end-to-end tests.
operator:
  # newNamespace creates this Secret, with the password of the tests' registry.
  defaultImagePullSecrets: [default-registry]
injectors:
  reshapr:
    image: outrigger.local/reshapr-stand-in:dev
