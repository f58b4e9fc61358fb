- hosts: all
  gather_facts: false
  tasks:
    - name: Make the folder
      file: { path: "{{ folder }}", state: directory }
    - name: Write the page
      template: { src: index.html.j2, dest: "{{ folder }}/index.html" }
    - name: Say where it is
      cloudify_runtime_property: { path: page, value: "{{ folder }}/index.html" }
