"""The web page of `frameworkctl ui`.

`mirror` watches the cluster. Each module of `views` turns that into what one page shows, and a template draws it.
An open page keeps a WebSocket, over which `live` sends it each part that has changed. The page's own script only puts
those parts in place, and shows logs.
"""
