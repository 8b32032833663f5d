# A standalone cluster and MLflow. Neither has a password, so their ports are on loopback. See docs/deployment.md.
name: rwe-spark

x-rwe: &rwe
  image: rwe-spark
  build: {context: .., dockerfile: docker/Dockerfile}
  volumes:
    - work:/work
    - ${RWE_INPUT:?Set RWE_INPUT to the folder of source tables}:/input:ro

services:
  master:
    <<: *rwe
    command: spark-class org.apache.spark.deploy.master.Master --host master
    ports: ["127.0.0.1:8080:8080"]
  worker:
    <<: *rwe
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker --cores 2 --memory 4g --work-dir /tmp/worker
      spark://master:7077
    depends_on: [master]
    deploy: {replicas: 2}
  mlflow:
    <<: *rwe
    command: >-
      mlflow server --host 0.0.0.0 --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri sqlite:////work/mlflow.db --artifacts-destination /work/mlflow
    environment: {MLFLOW_DISABLE_TELEMETRY: "true"}
    ports: ["127.0.0.1:5000:5000"]
  submit:
    <<: *rwe
    profiles: [submit]
    entrypoint: spark-submit --master spark://master:7077 --properties-file /opt/rwe/conf/spark.properties
    environment: {MLFLOW_TRACKING_URI: "http://mlflow:5000"}
    depends_on: [worker, mlflow]

volumes:
  work:
