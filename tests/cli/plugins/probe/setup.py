from setuptools import setup

# No index has the second, and the others would break the environment.
DROPPED = [
    "cloudify-plugins-common>=3.4",
    "fusion-common",
    "cloudify-common<5",
    "cloudify_rest_client",
    "cloudify-types",
]

setup(name="probe-plugin", version="1.0", packages=["probe_plugin"], install_requires=DROPPED)
