# What follows FROM in a runtime's base, whether it starts from a registry or from packages.
ADD files.tar /
RUN ["/bin/sh", "/opt/mayfly/build/base.sh"]
