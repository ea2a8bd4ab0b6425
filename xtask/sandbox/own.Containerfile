# For tests: an image as a user might have it, with an engine, an entrypoint of its own, and nothing of nigari's.
ARG BASE
FROM ${BASE}
COPY . /usr/local/bin/
ENTRYPOINT ["/bin/false"]
