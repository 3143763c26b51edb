# For `promtool test rules`. Each case has a series that must alert and, where it can, one that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the operator is down only when its last replica is
    interval: 1m
    input_series:
      - {series: 'up{job="outrigger-operator", pod="a"}', values: 0x60}
      - {series: 'up{job="outrigger-operator", pod="b"}', values: 1x20 0x40}
    alert_rule_test:
      - {eval_time: 25m, alertname: OutriggerOperatorDown}
      - eval_time: 35m
        alertname: OutriggerOperatorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the Outrigger operator is up. Servers keep running, but pods that ask for the proxy cannot be created.

  - name: a change of reason or of leader does not start the wait again
    interval: 1m
    input_series:
      - {series: 'outrigger_status_condition{pod="a", kind="MCPServer", namespace="n", name="bad", condition="Ready", status="Unknown", reason="A"}', values: 1x8 stale}
      - {series: 'outrigger_status_condition{pod="b", kind="MCPServer", namespace="n", name="bad", condition="Ready", status="False", reason="B"}', values: _x8 1x20}
      - {series: 'outrigger_status_condition{pod="b", kind="MCPServer", namespace="n", name="good", condition="Ready", status="True", reason="C"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: OutriggerResourceNotReady}
      - eval_time: 16m
        alertname: OutriggerResourceNotReady
        exp_alerts:
          - exp_labels: {severity: warning, kind: MCPServer, namespace: "n", name: bad}
            exp_annotations: {summary: MCPServer n/bad is not Ready. Its conditions say why.}

  - name: one healthy replica is enough, and one with a stale policy or a silent peer is too many
    interval: 1m
    input_series:
      - {series: 'outrigger_proxy_server_healthy{namespace="n", server="bad", pod="a"}', values: 0x20}
      - {series: 'outrigger_proxy_server_healthy{namespace="n", server="good", pod="b"}', values: 0x20}
      - {series: 'outrigger_proxy_server_healthy{namespace="n", server="good", pod="c"}', values: 1x20}
      - {series: 'outrigger_proxy_policy_current{namespace="n", server="bad", pod="a"}', values: 0x20}
      - {series: 'outrigger_proxy_policy_current{namespace="n", server="bad", pod="d"}', values: 1x20}
      - {series: 'outrigger_proxy_policy_current{namespace="n", server="good", pod="b"}', values: 1x20}
      - {series: 'outrigger_proxy_peers{namespace="n", server="bad", state="silent"}', values: 1x20}
      - {series: 'outrigger_proxy_peers{namespace="n", server="good", state="silent"}', values: 1x5 0x15}
      - {series: 'outrigger_proxy_peers{namespace="n", server="good", state="open"}', values: 2x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: OutriggerServerNotAnswering
        exp_alerts:
          - exp_labels: {severity: critical, namespace: "n", server: bad}
            exp_annotations: {summary: No replica of n/bad passes the MCP check. The proxy's log says why.}
      - eval_time: 20m
        alertname: OutriggerPolicyNotInForce
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", server: bad}
            exp_annotations: {summary: "n/bad follows an earlier policy, or refuses every request."}
      - eval_time: 20m
        alertname: OutriggerPeersSilent
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", server: bad}
            exp_annotations: {summary: "Replicas of n/bad cannot reach each other, so sessions are lost. Check the NetworkPolicies."}

  - name: refused calls do not hide failures, and the callers' mistakes are none
    interval: 1m
    input_series:
      - {series: 'outrigger_proxy_calls_total{namespace="n", server="bad", outcome="failed"}', values: 0+10x20}
      - {series: 'outrigger_proxy_calls_total{namespace="n", server="bad", outcome="ok"}', values: 0+90x20}
      - {series: 'outrigger_proxy_calls_total{namespace="n", server="bad", outcome="refused"}', values: 0+9000x20}
      - {series: 'outrigger_proxy_calls_total{namespace="n", server="good", outcome="failed"}', values: 0+1x20}
      - {series: 'outrigger_proxy_calls_total{namespace="n", server="good", outcome="tool_error"}', values: 0+99x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: OutriggerCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", server: bad}
            exp_annotations: {summary: 10% of the calls to n/bad fail.}

  - name: the first skip alerts, as does a later one, and each for a while
    interval: 1m
    input_series:
      - {series: 'outrigger_injection_skips_total{injector="proxy", reason="port-unknown"}', values: _x20 1x40 2x30}
    alert_rule_test:
      - eval_time: 22m
        alertname: OutriggerInjectionSkipped
        exp_alerts: &skipped
          - exp_labels: {severity: info, injector: proxy, reason: port-unknown}
            exp_annotations: {summary: "The proxy injector skipped a pod: port-unknown."}
      - {eval_time: 50m, alertname: OutriggerInjectionSkipped}
      - {eval_time: 65m, alertname: OutriggerInjectionSkipped, exp_alerts: *skipped}

  - name: the certificate alerts in its last week
    interval: 1m
    input_series:
      - {series: 'outrigger_webhook_certificate_expiry_timestamp_seconds{pod="a"}', values: 612000x240} # a week and two hours
    alert_rule_test:
      - {eval_time: 2h, alertname: OutriggerCertificateExpiring}
      - eval_time: 4h
        alertname: OutriggerCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The webhooks' certificate expires within a week, and has not been renewed."}
