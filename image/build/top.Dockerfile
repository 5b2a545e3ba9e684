# What follows FROM in the image that jobs run in: the quick layer with the supervisor.
ADD files.tar /
RUN ["/bin/sh", "-euc", ". /opt/mayfly/finish; rm -f /opt/mayfly/finish /opt/mayfly/pip.whl"]
USER 10001:10001
