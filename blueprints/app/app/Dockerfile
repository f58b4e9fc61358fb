FROM busybox:1.37
COPY serve.sh /
COPY static /www
CMD ["sh", "/serve.sh"]
