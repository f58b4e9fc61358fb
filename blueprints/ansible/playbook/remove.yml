- hosts: all
  gather_facts: false
  tasks:
    - name: Remove the page
      file: { path: "{{ folder }}/index.html", state: absent }
