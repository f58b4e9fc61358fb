variable "world" {}
variable "release" {}
variable "planted" {}

resource "terraform_data" "secret" {
  input = var.planted
}

# Its id is in the file's name, so a second create would show.
resource "terraform_data" "marker" {
  triggers_replace = "${var.world}/applied-${var.release}"
  provisioner "local-exec" {
    command = "touch ${self.triggers_replace}.${self.id}; sleep 0.3"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm ${self.triggers_replace}.${self.id}"
  }
}
