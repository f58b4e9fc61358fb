apiVersion: v2
name: stock
description: Serves the list of what the shop sells
version: 0.1.0
