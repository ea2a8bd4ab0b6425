module "app" {
  source  = "../../modules/app"
  servers = 3
}
