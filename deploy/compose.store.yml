# Opens the object store to this machine, for backups and for filling a source bucket.
services:
  store:
    ports: ["127.0.0.1:9000:9000"]
