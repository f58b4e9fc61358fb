image: busybox:1.37
items: [tea]
