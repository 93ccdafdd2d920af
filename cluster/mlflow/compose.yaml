# MLflow on PostgreSQL, with artifacts in your S3 bucket. It starts only once every variable below is
# set, in the environment or in a .env file beside this one. See docs/cluster.md.
name: sweeps-mlflow
services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${PGPASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      retries: 20
  mlflow:
    build: .
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    # Loopback, unless MLFLOW_ADDRESS names this machine's address on the cluster's private network.
    ports: ["${MLFLOW_ADDRESS:-127.0.0.1}:5000:5000"]
    environment:
      PGHOST: postgres
      PGPASSWORD: ${PGPASSWORD:?}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?}
      MLFLOW_ARTIFACTS_DESTINATION: ${MLFLOW_ARTIFACTS_DESTINATION:?}
      # Passed on where set.
      MLFLOW_SERVER_ALLOWED_HOSTS:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
volumes:
  database:
