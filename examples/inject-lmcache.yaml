# vLLM, connected to the LMCache engine "cache" in its namespace. For CacheBlend, use the keys
# lmcache.ai/cacheblend-inject and lmcache.ai/cacheblend-engine.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels:
        app: vllm
        lmcache.ai/lmcache-inject: "true"
      annotations:
        lmcache.ai/lmcache-engine: cache
    spec:
      containers:
        - name: vllm
          image: example.com/vllm:1.0
          # No command: the injected flags are appended to args.
          args: [--model, /models/chat]
