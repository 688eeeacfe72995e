apiVersion: v1
kind: ConfigMap
metadata: { name: lucille }
data:
  lucille.conf: |
    connectors: [{
      name: catalog, class: FileConnector, pipeline: main
      paths: ["s3://catalog/exports/"], s3 {}
      fileHandlers { csv { idField: sku } }
      sync {}
    }]
    pipelines: [{ name: main, stages: [{ class: TrimWhitespace, fields: [name] }] }]
    indexer.type: OpenSearch
    opensearch { url: ${OPENSEARCH_URL}, index: catalog }
    kafka {
      bootstrapServers: "kafka:9092", consumerGroupId: lucille
      maxPollIntervalSecs: 600, maxRequestSize: 1000000
    }
    worker { threads: 2, enableHeartbeat: true }
    log.format: json
    prometheus { host: "0.0.0.0", port: 9464, pushGateway: "http://pushgateway:9091", job: catalog }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: lucille-worker }
spec:
  replicas: 3
  selector: { matchLabels: { app: lucille-worker } }
  template:
    metadata:
      labels: { app: lucille-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: worker
          image: lucille:0.1.0
          args: [worker-indexer, /config/lucille.conf, main]
          envFrom: [{ secretRef: { name: lucille } }]
          ports: [{ name: metrics, containerPort: 9464 }]
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { memory: 1Gi }
          startupProbe:
            exec: { command: [sh, -c, "find log/heartbeat.log -mmin -2 | grep -q ."] }
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec: { command: [sh, -c, "find log/heartbeat.log -mmin -2 | grep -q ."] }
            periodSeconds: 30
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: lucille } }
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: lucille-state }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: lucille-runner }
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy:
        rules:
          # Another try mends neither a bad config nor failed documents.
          - { action: FailJob, onExitCodes: { operator: In, values: [2, 3] } }
      template:
        spec:
          restartPolicy: Never
          securityContext: { runAsNonRoot: true, fsGroup: 10001 }
          containers:
            - name: runner
              image: lucille:0.1.0
              args: [run, /config/lucille.conf, --distributed]
              envFrom: [{ secretRef: { name: lucille } }]
              resources:
                requests: { cpu: "1", memory: 256Mi }
                limits: { memory: 1Gi }
              volumeMounts:
                - { name: config, mountPath: /config }
                - { name: data, mountPath: /data }
          volumes:
            - { name: config, configMap: { name: lucille } }
            - { name: data, persistentVolumeClaim: { claimName: lucille-state } }
