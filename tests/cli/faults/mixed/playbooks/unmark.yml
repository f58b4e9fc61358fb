- hosts: all
  gather_facts: false
  tasks:
    - raw: "rm -f {{ world }}/played-*"
