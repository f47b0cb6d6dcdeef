# For a CPU:  docker build -t cnnlda --build-arg TORCH_BACKEND=cpu .
# For a GPU:  docker build -t cnnlda .    (and add --gpus all below)
#             docker run --rm -p 127.0.0.1:8050:8050 -v cnnlda:/data cnnlda
FROM python:3.11-slim
ARG TORCH_BACKEND=""

WORKDIR /opt/cnnlda
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY assets assets
COPY cnnlda_app cnnlda_app
RUN pip install --no-cache-dir uv==0.14.0 \
    && uv pip install --system --no-cache --compile-bytecode --constraint requirements.txt \
        ${TORCH_BACKEND:+"--torch-backend=$TORCH_BACKEND"} '.[umap]' \
    && useradd --create-home --uid 1000 cnnlda \
    && install -d -o cnnlda /data

USER 1000
WORKDIR /data
ENV CNNLDA_HOME=/data/home HF_HOME=/data/huggingface TORCH_HOME=/data/torch
VOLUME /data
EXPOSE 8050
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8050/health')"]
CMD ["cnnlda", "serve", "--host", "0.0.0.0", "--port", "8050", "--no-browser"]
