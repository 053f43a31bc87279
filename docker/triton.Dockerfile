# NVIDIA's Triton, with the models' code and runtimes in the Python that its backend uses.
FROM nvcr.io/nvidia/tritonserver:25.10-py3
# "[dali]" for a GPU.
ARG EXTRAS=""
COPY . /source
RUN python3 -m pip install --no-cache-dir --break-system-packages --ignore-installed \
        --constraint /source/constraints.txt "/source${EXTRAS}" \
    && useradd --uid 10001 --home-dir /models reelseek \
    && install -d -o 10001 /models
USER 10001
ENV HOME=/models
# The first start downloads and exports the models. Explicit mode lets a client bring back one whose process died.
CMD ["sh", "-c", "reelseek export repository /models/repository && exec tritonserver \
    --model-repository=/models/repository --model-control-mode=explicit --load-model='*' \
    --disable-auto-complete-config"]
