from mmncd.cli import main

main()
