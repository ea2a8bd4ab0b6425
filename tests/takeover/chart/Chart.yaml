apiVersion: v2
name: tofu-controller
description: A stand-in for tofu-controller's chart, with what a migration must find, keep or remove. It runs no pod.
version: 0.16.5
