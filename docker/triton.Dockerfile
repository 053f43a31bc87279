# NVIDIA's Triton. Its backend's Python is 3.12 and gets the models' runtimes. Reelseek, which exports the models, has
# a Python 3.14 of its own.
FROM python:3.14-slim-bookworm AS python
FROM nvcr.io/nvidia/tritonserver:25.10-py3
# "[gpu]" for a GPU.
ARG EXTRAS=""
# torch.compile builds its kernels with the system's compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev libsqlite3-0 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=python /usr/local /opt/python
COPY . /source
WORKDIR /source
RUN /opt/python/bin/python3.14 -m venv /opt/reelseek \
    && /opt/reelseek/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}" \
    && ln -s /opt/reelseek/bin/reelseek /usr/local/bin/reelseek
# The backend was built for the NumPy that is there, and OpenCV's version follows NumPy's.
RUN grep -viE '^(numpy|opencv)' constraints.txt > pins.txt \
    && python3 -c 'import numpy; print(f"numpy=={numpy.__version__}")' >> pins.txt \
    && /opt/reelseek/bin/pip --python "$(command -v python3)" install --no-cache-dir --break-system-packages \
        --constraint pins.txt --group inference ${EXTRAS:+nvidia-dali-cuda130 nvidia-cublas-cu12}
RUN useradd --uid 10001 --home-dir /models reelseek && install -d -o 10001 /models
USER 10001
ENV HOME=/models TORCHINDUCTOR_CACHE_DIR=/models/.cache/inductor TRITON_CACHE_DIR=/models/.cache/kernels
# The first start downloads and exports the models. Explicit mode lets a client bring back one whose process died.
CMD ["sh", "-c", "reelseek export repository /models/repository && exec tritonserver \
    --model-repository=/models/repository --model-control-mode=explicit --load-model='*' \
    --disable-auto-complete-config"]
