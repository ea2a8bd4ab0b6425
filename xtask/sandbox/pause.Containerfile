# The first container of every pod in the sandbox. It only has to exist.
ARG BASE
FROM ${BASE}
USER 65535:65535
ENTRYPOINT ["/bin/sh", "-c", "trap exit TERM; sleep infinity & wait"]
