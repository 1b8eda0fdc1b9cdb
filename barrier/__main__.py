from barrier.main import main

main()
