variable "folder" {
  type = string
}

variable "greeting" {
  type = string
}

resource "local_file" "page" {
  filename = "${var.folder}/index.html"
  content  = "<h1>${var.greeting}</h1>\n"
}

resource "random_password" "admin" {
  length = 20
}

output "page" {
  value = local_file.page.filename
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
