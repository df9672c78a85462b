"""Whole headings that agencies give their columns. Single words of headings are in `words.py`."""

# Plain name -> other names, likeliest first. Case, accents, spaces, punctuation and units in brackets do not matter.
ENGLISH_AND_CHINESE = {
    "station": "station_id station_code stop_id station_complex_id station_no station_name stop_name station_complex "
    "stop stations stn gtfs_stop_id map_id unique_id 站点 车站 站名 站点名称 车站名称 车站名 站点名 站点编号 车站编号 "
    "站点编码 车站编码 站点id 车站id 地铁站",
    "time": "timestamp datetime date_time event_timestamp time_period_start period_start interval_start slot_start "
    "start_time transit_timestamp transaction_time transaction_datetime tap_time txn_time deal_time deal_date "
    "valid_time time_stamp ds start 时间 日期时间 交易时间 刷卡时间 开始时间 统计时间",
    "date": "service_date business_date operating_date travel_date transaction_date operating_day service_day "
    "日期 运营日期 运营日 交易日期 统计日期",
    "hour": "hour_of_day hr hours time_of_day time_slot slot time_period period interval time_band hour_beginning "
    "小时 时段 时间段 时刻",
    "minute": "分钟",
    "month": "月 月份",
    "day": "day_of_month 日",
    "year": "yr fiscal_year calendar_year years 年 年份 年度",
    "until": "time_period_end period_end interval_end slot_end end_time 结束时间",
    "inflow": "entries entry total_entries in ins in_flow in_count entry_count entrances boardings boarding ons "
    "tap_ins taps_in tap_in check_ins inbound passengers_in in_nums station_entries cumulative_entries entry_counter "
    "进站 进站量 进站人数 进站客流 进站客流量 进站人次 入站 入站量 入站人数 入站客流 进闸人数 累计进站",
    "outflow": "exits exit total_exits out outs out_flow out_count exit_count alightings alighting offs "
    "tap_outs taps_out tap_out check_outs outbound passengers_out out_nums station_exits cumulative_exits exit_counter "
    "出站 出站量 出站人数 出站客流 出站客流量 出站人次 出闸人数 累计出站",
    "count": "ridership rides passengers trips counts passenger_count pax riders volume flow journeys taps value "
    "counter reading cumulative y 客流 客流量 人数 人次 客运量 数量",
    "trips": "ridership count rides passengers journeys trip_count num_trips passenger_count pax riders volume flow "
    "estimated_average_ridership value 客流 客流量 人数 人次 od量 od客流 数量",
    "origin": "entry_station origin_station origin_station_id origin_id origin_station_name origin_stop from_station "
    "start_station start_station_id start_station_name entry_station_id entry_station_name in_station station_in "
    "tap_in_station boarding_station boarding_stop entry_stop o_station from "
    "进站名称 进站站点 进站车站 进站站名 进站编号 入站站点 起点 起点站 起始站 出发站 上车站点",
    "destination": "exit_station destination_station destination_station_id destination_id destination_station_name "
    "destination_stop to_station end_station end_station_id end_station_name exit_station_id exit_station_name "
    "out_station station_out tap_out_station alighting_station alighting_stop exit_stop d_station dest to "
    "出站名称 出站站点 出站车站 出站站名 出站编号 终点 终点站 到达站 目的站 下车站点",
    "entry_time": "entry_datetime entry_timestamp in_time time_in tap_in_time check_in_time boarding_time entered_at "
    "started_at origin_time departure_time 进站时间 入站时间 进闸时间 进站时刻 上车时间 出发时间",
    "exit_time": "exit_datetime exit_timestamp out_time time_out tap_out_time check_out_time alighting_time exited_at "
    "ended_at destination_time arrival_time 出站时间 出闸时间 出站时刻 下车时间 到达时间",
    "entry_date": "in_date 进站日期",
    "exit_date": "out_date 出站日期",
    "card": "card_id card_no card_number card_num token_id user_id card_hash smartcard_id ticket_id ticket_no "
    "media_id passenger_id rider_id customer_id 卡号 票卡号 逻辑卡号 卡id 用户id 乘客id 用户编号",
    "direction": "fare_action deal_type tap_type transaction_type txn_type in_out entry_exit event_type action dir "
    "tap is_entry status 方向 进出站 进出 进出站类型 进出站标志 交易类型",
    "ticket": "ticket_type card_type fare_type fare_product rider_category pay_type payment_method fare_class "
    "fare_class_category fare_media_id passenger_type 票种 票卡类型 卡类型 票卡种类 支付方式 渠道编号",
    "gate": "gate_id gate_no turnstile turnstile_id device device_id entrance c_a unit scp 闸机 闸机号 闸机编号 "
    "设备编号 出入口",
    "mode": "transit_mode transport_mode 交通方式",
    "vehicle": "vehicle_id",
    "riders": "num_riders",
    "hub": "entity country country_name airport terminal port station station_name city region name "
    "枢纽 车站 站名 机场 城市 地区 国家",
    "passengers": "passenger_volume passengers_carried annual_passengers total_passengers ridership pax volume "
    "旅客发送量 客运量 旅客吞吐量 发送量 客流量",
    "indicator": "indicator_name series series_name variable item 指标 项目",
    "scenario": "情景 方案",
    "name": "station_name stop_name event event_name title holiday holiday_name description 名称 站点名称 "
    "车站名称 站名 活动 活动名称 节日",
    "line": "lines line_name line_id route route_id 线路 线路名称 所属线路",
    "lat": "latitude stop_lat gtfs_latitude y 纬度",
    "lon": "longitude lng long stop_lon gtfs_longitude x 经度",
    "opened": "opening opening_date open_date opened_on date_opened opens 开通日期 开通时间",
    "closed": "closing_date close_date closed_on date_closed 关闭日期 停运日期",
    "alias": "aliases former_name old_name 别名 曾用名",
    "land_use": "用地 用地类型 用地性质",
    "expected_daily": "expected_ridership 预计日客流",
    "train_size": "train_capacity 列车定员",
    "frequency": "trains_per_hour trains_an_hour tph",
    "capacity": "容量 运能 运力",
    "from_station": "from from_stop from_stop_id origin source 起点 起点站 起始站",
    "to_station": "to to_stop to_stop_id destination target 终点 终点站",
    "minutes": "travel_time run_time travel_minutes 运行时间 分钟",
    "start": "start_time start_date starts begin from date time 开始 开始时间 开始日期 日期",
    "end": "end_time end_date ends until to 结束 结束时间 结束日期",
    "kind": "type category event_type day_type 类型 类别",
    "attendance": "attendees crowd expected_attendance 人数 观众人数",
    "factor": "multiplier 系数",
    "opens": "open opening_time first_train 首班 首班车",
    "closes": "close closing_time last_train 末班 末班车",
    "issued": "issued_at issue_time 发布时间",
    "category": "tag osm_tag type kind fclass 类别 类型 大类",
}

# Spanish, Portuguese, French, Italian, German, Dutch, Korean, Japanese and traditional Chinese, in that order.
OTHER_LANGUAGES = {
    "station": "estacion parada estacao gare arret stazione fermata bahnhof haltestelle halte 역번호 역코드 역명 역 "
    "지하철역 정류장 駅コード 駅名 駅 停留所 車站 站點 車站名稱 站別",
    "time": "fecha_hora data_hora horodatage zeitstempel zeitpunkt zeit tijd 일시 日時 時間",
    "date": "fecha data datum 날짜 일자 사용일자 수송일자 日付 年月日 營運日",
    "hour": "hora horario franja_horaria faixa_horaria heure tranche_horaire ora stunde uhrzeit uur 시간 시간대 時間帯 "
    "時刻 時 時段 小時",
    "minute": "minuto 분 分",
    "month": "mes mois mese monat maand 월",
    "day": "dia jour giorno tag dag 일",
    "year": "año anio annee anno jahr jaar 년 연도 년도",
    "until": "hasta fin fim ende bis 종료 終了",
    "inflow": "entradas ingresos subidas ascensos embarques entrees montees entrants ingressi saliti einsteiger "
    "einstiege instappers 승차 승차인원 승차총승객수 乗車 乗車人員 乗車人数 入場 進站 進站人次 進站人數",
    "outflow": "salidas egresos bajadas descensos saidas desembarques sorties descentes sortants uscite discesi "
    "aussteiger ausstiege uitstappers 하차 하차인원 하차총승객수 降車 降車人員 降車人数 出場 出站人數",
    "count": "afluencia pasajeros viajeros viajes validaciones usuarios demanda cantidad passageiros viagens "
    "quantidade voyageurs validations frequentation nb_vald passeggeri fahrgaste anzahl reizigers 승객수 인원 이용객 "
    "利用者数 乗客数 運量 人數",
    "trips": "viajes pasajeros viajeros cantidad viagens passageiros voyages voyageurs fahrten fahrgaste anzahl 통행량 "
    "승객수 인원 人數",
    "origin": "origen origem origine von quelle 출발역 승차역 乗車駅 発駅 起站",
    "destination": "destino destinazione nach ziel 도착역 하차역 降車駅 着駅 迄站",
    "card": "tarjeta cartao carte kartennummer 카드번호 カード番号 卡號",
    "direction": "sentido movimiento sens richtung 구분 승하차구분 乗降区分 入出場",
    "ticket": "tipo_pago tipo_tarjeta categorie_titre titre fahrkarte ticketart 권종 승객유형 券種 票種",
    "gate": "molinete torniquete acceso catraca bloqueio valideur tornello 개찰구 改札 閘門",
    "mode": "modo verkehrsmittel",
    "hub": "estacion aeropuerto estacao aeroporto gare aeroport bahnhof flughafen nombre nome nom 역명 공항 駅名 空港 "
    "車站",
    "passengers": "pasajeros viajeros passageiros voyageurs passagers passeggeri fahrgaste passagiere 승객수 利用者数",
    "name": "nombre nome nom 이름",
    "line": "linea linha ligne linie lijn 호선 노선 노선명 호선명 路線 路線名",
    "lat": "latitud breite breitengrad 위도 緯度",
    "lon": "longitud lange langengrad 경도 経度 經度",
    "start": "inicio debut beginn 시작 開始",
    "end": "fin fim ende 종료 終了",
}
