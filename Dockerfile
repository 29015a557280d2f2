FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/ser \
    && /opt/ser/bin/pip install --no-cache-dir -r /source/requirements.txt /source

FROM python:3.14-slim
# LightGBM needs libgomp1. Debian keeps no old versions to pin.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ser \
    && install -d -o ser -g ser /data
COPY --from=build /opt/ser /opt/ser
ENV PATH=/opt/ser/bin:$PATH \
    SER_HOME=/data \
    HF_HOME=/data/hub \
    NUMBA_CACHE_DIR=/home/ser/kernels \
    STREAMLIT_SERVER_HEADLESS=true
USER 1000
WORKDIR /home/ser
RUN python -m ser_core.warm_up
VOLUME /data
EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://localhost:8501/_stcore/health', timeout=5)"]
ENTRYPOINT ["ser", "app", "--host", "0.0.0.0", "--port", "8501"]
