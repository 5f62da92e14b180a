# Serves the bot whose folder is at /bot, and writes only to /data. See docs/deployment.md.
FROM python:3.13-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/threadkeep \
    && /opt/threadkeep/bin/pip install --no-cache-dir "/source[postgres,redis]"

FROM python:3.13-slim
# llama.cpp, which runs the embedded model, needs libgomp.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home threadkeep \
    && install -d -o threadkeep -g threadkeep /data
COPY --from=build /opt/threadkeep /opt/threadkeep
COPY src/threadkeep/bot/templates/shop /bot
ENV PATH=/opt/threadkeep/bin:$PATH XDG_CACHE_HOME=/data/cache PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=5m \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/live'); sys.exit(c.getresponse().status != 200)"]
CMD ["threadkeep", "serve", "/bot", "--host", "0.0.0.0"]
