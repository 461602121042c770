"""How many cases will finish, arrive and breach, and whose backlog grows?"""
