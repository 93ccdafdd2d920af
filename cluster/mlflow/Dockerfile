# An MLflow server on PostgreSQL and S3, with authentication:
#   docker build --tag sweeps-mlflow:3.19.0 cluster/mlflow
FROM python:3.14-slim-bookworm

RUN pip install --no-cache-dir 'mlflow[auth]==3.19.0' 'boto3>=1.35,<2' 'psycopg2-binary>=2.9,<3' \
    && useradd --create-home --uid 1000 mlflow
COPY start /usr/local/bin/start-mlflow
USER 1000
WORKDIR /home/mlflow
ENV MLFLOW_HOST=0.0.0.0
CMD ["start-mlflow"]
