from fedss.cli.main import main

main(prog_name="fedss")
