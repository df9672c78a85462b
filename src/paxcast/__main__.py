from paxcast.cli.main import main

main(prog_name="paxcast")
