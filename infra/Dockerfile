# One image for the MLflow and Prefect servers, the worker and `tkcast serve`. Build it from the top of the checkout.
FROM python:3.11-slim

RUN apt-get update && apt-get install --yes --no-install-recommends curl git && rm -rf /var/lib/apt/lists/*

# PyPI's torch brings several GB of CUDA. Name an index of CPU builds here to leave that out.
ARG PIP_EXTRA_INDEX_URL=
COPY constraints.txt LICENSE pyproject.toml README.md /source/
COPY src /source/src
COPY pipelines /source/pipelines
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[ray,team]' && rm -r /source
COPY infra/mlflow-auth.ini infra/make_bucket.py /infra/
RUN chmod -R a+rX /infra

# The worker runs as the workspace's owner, who has no account here.
ENV HOME=/tmp USER=tkcast PYTHONUNBUFFERED=1
USER 65534:65534
WORKDIR /tmp
CMD ["tkcast", "--help"]
