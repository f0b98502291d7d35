from rooqi_queue.cli import main

main()
