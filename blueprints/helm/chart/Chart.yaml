apiVersion: v2
name: site
description: One web page
version: 0.1.0
