# UNTESTED, as is compose.yaml. Add whatever your steps need.
FROM python:3.13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap git && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source,rw pip install --no-cache-dir "/source[postgres]"
