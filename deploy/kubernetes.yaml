# Needs the image in your registry, a claim `eigenserve-models` with the bundle at model/, and the key:
#   kubectl create secret generic eigenserve --from-literal=api-key=...
# All replicas share that one claim, on whichever nodes they run, so its access mode must be ReadOnlyMany or
# ReadWriteMany. With ReadWriteOnce, a replica on a second node never starts.
# To serve every bundle on the claim, set EIGENSERVE_MODEL to /models.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: eigenserve
spec:
  selector:
    matchLabels: {app: eigenserve}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: eigenserve}
    spec:
      automountServiceAccountToken: false
      # A Service named eigenserve would otherwise set EIGENSERVE_PORT to a tcp:// address.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: eigenserve
          image: eigenserve:0.4.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: EIGENSERVE_MODEL, value: /models/model}
            - {name: EIGENSERVE_WATCH, value: "true"}
            - name: EIGENSERVE_API_KEY
              valueFrom:
                secretKeyRef: {name: eigenserve, key: api-key}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # time for the Service to stop sending requests here
              exec: {command: [sleep, "5"]}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: eigenserve-models, readOnly: true}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: eigenserve
spec:
  selector: {app: eigenserve}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: eigenserve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: eigenserve}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: eigenserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: eigenserve}
