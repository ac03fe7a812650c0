from cortec.cli.app import main

main()
