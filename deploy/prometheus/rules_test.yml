# promtool test rules deploy/prometheus/rules_test.yml
# All is well for 30 minutes, and then everything goes wrong.
rule_files: [../helm/helivox/files/rules.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="helivox"}', values: 1x30 0x60}
      - {series: helivox_frontend_pool_up, values: 1x30 0x60}
      - {series: 'helivox_frontend_channel_receiving{channel="Bell"}', values: 1x30 0x60}
      - {series: 'helivox_frontend_channel_receiving{channel="Diver"}', values: 1x90}
      - {series: 'helivox_frontend_channel_alarm{topic="clipping"}', values: _x31 1x59}
      - {series: 'helivox_frontend_channel_alarm{topic="behind"}', values: _x31 1x59}
      - {series: helivox_frontend_channel_behind_seconds, values: 2x30 40x60}
      - {series: 'helivox_frontend_caption_seconds_bucket{le="5"}', values: 0+10x30 300x60}
      - {series: 'helivox_frontend_caption_seconds_bucket{le="10"}', values: 0+10x90}
      - {series: 'helivox_frontend_caption_seconds_bucket{le="+Inf"}', values: 0+10x90}
      - {series: 'helivox_frontend_channel_lost_seconds_total{channel="Bell"}', values: 0x30 0+60x60}
      - {series: 'helivox_frontend_channel_lost_seconds_total{channel="Diver"}', values: 0+0.1x30 3+5x60}
      - {series: helivox_frontend_disk_free_bytes, values: 90000000000x30 5000000000x60}
      - {series: helivox_asr_oldest_seconds, values: 1x30 300x60}
      - {series: 'helivox_asr_utterances_total{outcome="answered"}', values: 0+100x90}
      - {series: 'helivox_asr_utterances_total{outcome="failed"}', values: 0x30 0+5x60}
      - {series: 'helivox_frontend_calls_total{code="OK"}', values: 0+100x90}
      - {series: 'helivox_frontend_calls_total{code="RESOURCE_EXHAUSTED"}', values: 0x30 0+60x60}
      - {series: helivox_frontend_confidence_count, values: 0+10x90}
      - {series: helivox_frontend_confidence_sum, values: 0+9x30 273+3x60}
      - {series: helivox_asr_adapter_load_seconds_count, values: 2x30 2+10x60}
      - {series: 'helivox_trainer_jobs{state="failed"}', values: 3x30 4x60}
      - {series: helivox_thread_failures, values: 1x30 1+1x60}
      - {series: 'helivox_trainer_jobs{state="done"}', values: 0+1x90}
      - {series: 'helivox_trainer_tasks{state="queued"}', values: 2x90}
      - {series: 'helivox_trainer_tasks{state="running"}', values: 1x30 0x60}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="HelivoxServiceDown"}', value: 1}
          - {labels: '{alertname="HelivoxNoRecognition"}', value: 1}
          - {labels: '{alertname="HelivoxChannelSilent"}', value: 1}
          - {labels: '{alertname="HelivoxChannelAlarm"}', value: 1}
          - {labels: '{alertname="HelivoxCaptionsBehind"}', value: 1}
          - {labels: '{alertname="HelivoxCaptionsSlow"}', value: 1}
          - {labels: '{alertname="HelivoxAudioLost"}', value: 1}
          - {labels: '{alertname="HelivoxDiskFilling"}', value: 1}
          - {labels: '{alertname="HelivoxQueueStuck"}', value: 1}
          - {labels: '{alertname="HelivoxRecognitionFailing"}', value: 1}
          - {labels: '{alertname="HelivoxCallsRefused"}', value: 1}
          - {labels: '{alertname="HelivoxLowConfidence"}', value: 1}
          - {labels: '{alertname="HelivoxAdaptersThrashing"}', value: 1}
          - {labels: '{alertname="HelivoxJobFailed"}', value: 1}
          - {labels: '{alertname="HelivoxThreadFailing"}', value: 1}
          - {labels: '{alertname="HelivoxNoWorker"}', value: 1}

  # A restart raises nothing, and a live front end that stays away does, beside others.
  - interval: 1m
    input_series:
      - {series: 'up{job="helivox"}', values: 1x4 0 1x20}
      - {series: helivox_frontend_pool_up, values: 1x4 0 1x20}
      - {series: helivox_frontend_disk_free_bytes, values: 90000000000x9 stale}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[10m])
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HelivoxNoFrontEnd"}', value: 1}
