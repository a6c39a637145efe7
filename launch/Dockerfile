# UNTRIED: this image has never been built. It is a Beam worker for launch/dataflow.sh.
FROM python:3.11-slim
COPY --from=apache/beam_python3.11_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY . /tmp/emoanim
RUN pip install --no-cache-dir -c /tmp/emoanim/constraints.txt "/tmp/emoanim[preprocess,gcs]" \
    && rm -r /tmp/emoanim
ENV OMP_NUM_THREADS=1
ENTRYPOINT ["/opt/apache/beam/boot"]
