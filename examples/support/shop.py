"""The shop's tools. `state` is this trial's own copy of shop.json."""

from touchstone_lang.harnesses import ToolError


def find_order(state, order_id):
    if order_id not in state["orders"]:
        raise ToolError(f"there is no order {order_id}")
    return state["orders"][order_id]


def refund(state, order_id, amount):
    order = find_order(state, order_id)
    if not 0 < amount <= order["total"] - order["refunded"]:
        raise ToolError(f"up to {order['total'] - order['refunded']} can be refunded")
    order["refunded"] += amount
    return {"refunded": amount}


def cancel(state, order_id):
    order = find_order(state, order_id)
    if order["status"] != "packing":
        raise ToolError("the order has left the warehouse")
    order["status"] = "cancelled"
    return order


def escalate(state, summary):
    state["tickets"].append({"summary": summary})
    return {"ticket": len(state["tickets"])}
