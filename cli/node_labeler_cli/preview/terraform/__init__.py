"""Turn the JSON of a Terraform plan into what it proposes for this cluster."""
