# From the repository's root: docker build -f docker/Dockerfile -t rwe-spark .
FROM python:3.11-slim-bookworm

# Debian keeps only a package's latest version, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless libgomp1 procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 rwe \
    && install -d -o rwe /work

WORKDIR /opt/rwe
COPY setup.cfg pyproject.toml constraints.txt README.md LICENSE ./
COPY libs libs
RUN pip install --no-cache-dir --constraint constraints.txt .
COPY conf conf
COPY jobs jobs

USER 1000
WORKDIR /work
# Fetches Delta's jars now, so that the container needs no internet.
RUN python -c "from rwe_spark.lake.session import spark_session; spark_session().stop()"
CMD ["rwe", "--help"]
