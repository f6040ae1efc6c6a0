from helivox_cli.main import main

main()
