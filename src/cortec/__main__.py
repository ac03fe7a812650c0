from cortec.cli.app import start

start()
