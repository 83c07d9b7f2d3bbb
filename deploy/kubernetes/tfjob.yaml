# A training job for Kubeflow's training operator, version 1. The ps replicas are graphmill alone. Each worker runs a
# graphmill task beside your program, which opens its session on GRAPHMILL_TARGET and starts no tf.distribute.Server.
#
# It needs the image `trainer`, a claim `training-data` that all pods can write, and this secret:
#   graphmill certs certs --host '*.NAMESPACE.svc'
#   kubectl create secret generic train-tls --from-file certs/task
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: train
spec:
  runPolicy:
    cleanPodPolicy: Running # Ends the ps tasks with the job.
  tfReplicaSpecs:
    PS:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          securityContext: &pod_security
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - &task
              name: tensorflow # The operator gives TF_CONFIG to the container of this name.
              image: graphmill:0.1.0
              # A task binds its own name, which DNS learns only once the pod is ready. So no probe may delay that.
              command:
                - bash
                - -euc
                - |
                  until getent ahosts "$HOSTNAME.$NAMESPACE.svc" | grep -qwF "$POD_IP"; do sleep 1; done
                  serve=(graphmill serve --tls /tls --data-dir /data --loopback-port 2223)
                  (($# > 0)) || exec "${serve[@]}"
                  read -r < <("${serve[@]}" --ready-fd 3 3>&1 >&2)
                  GRAPHMILL_TARGET=grpc://127.0.0.1:2223 exec "$@"
                - start
              env:
                - name: NAMESPACE
                  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                - name: POD_IP
                  valueFrom: {fieldRef: {fieldPath: status.podIP}}
              ports:
                - {name: tfjob-port, containerPort: 2222}
              livenessProbe:
                exec: {command: [graphmill-health, "2223"]}
                initialDelaySeconds: 60
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 6
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /tls, readOnly: true}
                - {name: data, mountPath: /data}
          volumes: &volumes
            - name: tls
              secret: {secretName: train-tls, defaultMode: 0440}
            - name: data
              persistentVolumeClaim: {claimName: training-data}

    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          securityContext: *pod_security
          containers:
            - <<: *task
              image: trainer:1 # Built on graphmill's, with TensorFlow and your program.
              args: [python3, /app/train.py]
          volumes: *volumes
