from framework_controller.controller.main import main

main(prog_name="frameworkcontroller")
