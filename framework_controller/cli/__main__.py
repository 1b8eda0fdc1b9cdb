from framework_controller.cli.main import main

main(prog_name="frameworkctl")
