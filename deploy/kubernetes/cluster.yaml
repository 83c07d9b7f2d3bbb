# A lasting cluster of one ps task and two workers, with mutual TLS. It needs Kubernetes 1.28, and this secret:
#   graphmill certs certs --host '*.graphmill.NAMESPACE.svc.cluster.local'
#   kubectl create secret generic graphmill-tls --from-file certs/task
# To resize it, change `replicas` and CLUSTER together.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: graphmill}
    spec:
      clusterIP: None
      publishNotReadyAddresses: true # A task that drains must stay in reach.
      selector: {app.kubernetes.io/name: graphmill}
      ports:
        - {name: grpc, port: 2222}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: graphmill-worker}
    spec:
      replicas: 2
      serviceName: graphmill
      podManagementPolicy: Parallel
      selector:
        matchLabels: &worker {app.kubernetes.io/name: graphmill, app.kubernetes.io/component: worker}
      template:
        metadata: {labels: *worker}
        spec: &task
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: graphmill
              image: graphmill:0.1.0
              args: [serve, --cluster=$(CLUSTER), --job=$(JOB), --task=$(TASK), --tls=/tls, --loopback-port=2223, --drain=20]
              env:
                - name: JOB
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}
                - name: TASK
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
                - name: NAMESPACE
                  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                # Full names, since a pod's own is in its /etc/hosts before DNS has it.
                - name: CLUSTER
                  value: >-
                    {"ps": ["graphmill-ps-0.graphmill.$(NAMESPACE).svc.cluster.local:2222"],
                    "worker": ["graphmill-worker-0.graphmill.$(NAMESPACE).svc.cluster.local:2222",
                    "graphmill-worker-1.graphmill.$(NAMESPACE).svc.cluster.local:2222"]}
              ports:
                - {name: grpc, containerPort: 2222}
              readinessProbe:
                exec: &health {command: [graphmill-health, "2223"]}
                periodSeconds: 5
                timeoutSeconds: 5
              # A restart loses the task's variables, so this waits a minute.
              livenessProbe:
                exec: *health
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 6
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /tls, readOnly: true}
          volumes:
            - name: tls
              secret: {secretName: graphmill-tls, defaultMode: 0440}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: graphmill-ps}
    spec:
      replicas: 1
      serviceName: graphmill
      podManagementPolicy: Parallel
      selector:
        matchLabels: &ps {app.kubernetes.io/name: graphmill, app.kubernetes.io/component: ps}
      template:
        metadata: {labels: *ps}
        spec: *task
