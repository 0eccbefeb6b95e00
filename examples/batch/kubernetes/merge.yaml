# Joins the shards once shards.yaml is complete. The container's exit status is the verdict.
apiVersion: batch/v1
kind: Job
metadata:
  name: trialrun-merge
spec:
  # Another try would give the same verdict.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: merge
          image: registry.example.com/experiment:1
          workingDir: /results
          env:
            - name: RUN_ID
              value: nightly-17
          command:
            - sh
            - -c
            - exec trialrun merge ".trialrun/$RUN_ID"/shard-* --out ".trialrun/$RUN_ID/merged"
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: trialrun-results
