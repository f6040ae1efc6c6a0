groups:
  - name: helivox
    rules:
      - alert: HelivoxServiceDown
        expr: up{job="helivox"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: Read that service's log, and run `helivox doctor` where it runs.

      # The chart narrows this to its namespace and, with no live pod, to any front end.
      - alert: HelivoxNoFrontEnd
        expr: absent(helivox_frontend_disk_free_bytes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The front end does not report, so nothing may be recording.
          action: Tell the supervisor, then start the front end.

      - alert: HelivoxNoRecognition
        expr: helivox_frontend_pool_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: There are no captions. Voice and recording go on.
          action: Check Redis, then the pool's log. Captions are filled in once it is back.

      - alert: HelivoxChannelSilent
        expr: helivox_frontend_channel_receiving == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No audio comes on {{ $labels.channel }}.
          action: "`helivox channels list` gives the cause. Check the panel, the cable and the sender."

      - alert: HelivoxChannelAlarm
        expr: helivox_frontend_channel_alarm{topic!~"behind|disk-filling"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} has the alarm {{ $labels.topic }}."
          action: "`helivox alerts list` says what is wrong."

      - alert: HelivoxCaptionsBehind
        expr: helivox_frontend_channel_behind_seconds > 15
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The captions of {{ $labels.channel }} are behind.
          action: Stop bulk work, add replicas with `helivox pool --scale`, or use a smaller model.

      - alert: HelivoxCaptionsSlow
        expr: |
          histogram_quantile(0.95,
            sum by (namespace, le) (rate(helivox_frontend_caption_seconds_bucket[10m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One caption in twenty takes over 5 s.
          action: Find the slow stage on the dashboard. If it is the wait or the answer, add replicas.

      - alert: HelivoxAudioLost
        expr: |
          rate(helivox_frontend_channel_lost_seconds_total[5m]) > 0.02
            and helivox_frontend_channel_receiving == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} loses over 2% of its audio."
          action: Look for dropped packets between the sender and this machine.

      - alert: HelivoxDiskFilling
        expr: helivox_frontend_disk_free_bytes < 10e9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Under 10 GB are left for the log and the audio.
          action: Export and release old holds, or enlarge the volume, before audio is deleted early.

      - alert: HelivoxQueueStuck
        expr: helivox_asr_oldest_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work of the priority {{ $labels.priority }} has waited for minutes.
          action: See `helivox pool`, and raise the most replicas if it is at that limit.

      - alert: HelivoxRecognitionFailing
        expr: |
          sum by (namespace) (increase(helivox_asr_utterances_total{outcome=~"failed|retried"}[10m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Utterances are failing in the pool.
          action: Read the pool's log. After a promotion, try `helivox adapters rollback`.

      - alert: HelivoxCallsRefused
        expr: |
          sum by (namespace)
            (rate(helivox_frontend_calls_total{code=~"RESOURCE_EXHAUSTED|INTERNAL"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls are refused or fail.
          action: Add front ends and replicas if they are full; for INTERNAL, read the log.

      - alert: HelivoxLowConfidence
        expr: |
          sum by (namespace) (increase(helivox_frontend_confidence_sum[30m]))
            / (sum by (namespace) (increase(helivox_frontend_confidence_count[30m])) > 20) < 0.6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Captions are doubtful.
          action: Listen to the raw audio, check depth and gas, and think of training an adapter.

      - alert: HelivoxAdaptersThrashing
        expr: increase(helivox_asr_adapter_load_seconds_count[10m]) > 50
        labels: {severity: warning}
        annotations:
          summary: The replicas keep loading adapters.
          action: Use fewer conditions at once or, on a GPU, raise HELIVOX_ADAPTER_SLOTS.

      - alert: HelivoxThreadFailing
        expr: helivox_thread_failures > min_over_time(helivox_thread_failures[10m])
        labels: {severity: warning}
        annotations:
          summary: Background work has failed in a service.
          action: Search that service's log for "Background work has failed", and report the error.

      - alert: HelivoxJobFailed
        expr: helivox_trainer_jobs{state="failed"} > min_over_time(helivox_trainer_jobs[1h])
        labels: {severity: info}
        annotations:
          summary: A training job has failed.
          action: "`helivox jobs list` says why. Submitting it again resumes it."

      - alert: HelivoxNoWorker
        expr: |
          helivox_trainer_tasks{state="queued"} > 0
            and ignoring (state) helivox_trainer_tasks{state="running"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Training waits, and no worker takes it.
          action: Start a worker, and check that it reaches Redis and the store.
