# The API and the indexer. It holds no model and no model runtime.
FROM python:3.14-slim-trixie AS build
RUN python -m venv /opt/reelseek && /opt/reelseek/bin/pip install --no-cache-dir 'pip>=25.1'
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN /opt/reelseek/bin/pip install --no-cache-dir --constraint constraints.txt --group orchestrator
COPY . .
RUN /opt/reelseek/bin/pip install --no-cache-dir --no-deps .

FROM python:3.14-slim-trixie
COPY --from=build /opt/reelseek /opt/reelseek
RUN useradd --uid 10001 --create-home reelseek && install -d -o reelseek /uploads
USER 10001
ENV PATH=/opt/reelseek/bin:$PATH
EXPOSE 8000
ENTRYPOINT ["reelseek"]
CMD ["serve", "--host", "0.0.0.0"]
