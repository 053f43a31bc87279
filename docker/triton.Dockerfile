# NVIDIA's Triton, with the models' code and runtimes in the Python that its backend uses.
FROM nvcr.io/nvidia/tritonserver:25.10-py3
# "[gpu]" for a GPU.
ARG EXTRAS=""
# torch.compile builds its kernels with the system's compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN python3 -m pip install --no-cache-dir --break-system-packages --ignore-installed \
        --constraint /source/constraints.txt "/source${EXTRAS}" \
    && useradd --uid 10001 --home-dir /models reelseek \
    && install -d -o 10001 /models
USER 10001
ENV HOME=/models TORCHINDUCTOR_CACHE_DIR=/models/.cache/inductor TRITON_CACHE_DIR=/models/.cache/kernels
# The first start downloads and exports the models. Explicit mode lets a client bring back one whose process died.
CMD ["sh", "-c", "reelseek export repository /models/repository && exec tritonserver \
    --model-repository=/models/repository --model-control-mode=explicit --load-model='*' \
    --disable-auto-complete-config"]
