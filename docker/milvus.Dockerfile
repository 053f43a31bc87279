# Milvus standalone as an ordinary user, with etcd and storage built in.
FROM milvusdb/milvus:v2.6.9
USER 0
RUN install -d -o 10001 /var/lib/milvus /run/milvus
USER 10001
ENV DEPLOY_MODE=STANDALONE ETCD_USE_EMBED=true ETCD_DATA_DIR=/var/lib/milvus/etcd COMMON_STORAGETYPE=local
CMD ["milvus", "run", "standalone"]
