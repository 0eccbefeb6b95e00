# Four shards as an indexed job. Set the image, the volume claim and RUN_ID, here and in merge.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: trialrun-shards
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 3
  # A journal has one writer, so a pod must be gone before its replacement starts.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # Eviction and preemption use no retry.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    spec:
      restartPolicy: Never
      # Makes the sandbox PID 1, so that it reaps the processes that the target orphans.
      shareProcessNamespace: true
      containers:
        - name: shard
          # It holds a shell, trialrun, and the experiment in /experiment.
          image: registry.example.com/experiment:1
          workingDir: /results
          env:
            - name: RUN_ID
              value: nightly-17
            - name: SHARDS # the same as completions
              value: "4"
          command:
            - sh
            - -c
            # Indexes count from 0, and shards from 1. Kubernetes turns $$ into $.
            - >-
              exec trialrun run /experiment/trialrun.toml --run-id "$RUN_ID"
              --shard "$$((JOB_COMPLETION_INDEX + 1))/$SHARDS"
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: trialrun-results # ReadWriteMany
