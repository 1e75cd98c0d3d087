from rbflow.cli import main

main()
