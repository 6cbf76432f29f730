"""Makes the bucket that DVC and MLflow share, if it is not there."""

import boto3

BUCKET = "tkcast"

storage = boto3.client("s3")
if BUCKET not in [bucket["Name"] for bucket in storage.list_buckets()["Buckets"]]:
    storage.create_bucket(Bucket=BUCKET)
